"""What happens next. Pure: no event loop, SQL, sockets or clock."""
