"""Why a run is not moving, and what to do about it."""
