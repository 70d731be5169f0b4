"""What every stored record has in common."""

import msgspec


class Record(msgspec.Struct, omit_defaults=True, gc=False):
    """Leaves defaults out of its JSON, so a default must never change either."""
