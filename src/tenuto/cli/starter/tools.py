"""The agent's tools."""

import tenuto


@tenuto.worker
def look_up_order(order_id: str) -> dict[str, str]:
    """Find out where an order is."""
    return {"order": order_id, "status": "shipped", "arrives": "Friday"}
