import pytest

from tenuto.console.graph.layout import draw
from tenuto.model.tasks import Task

FUNCTION = {"name": "review.v1", "taskReferenceName": "flow", "type": "PYTHON_WORKFLOW"}


@pytest.mark.parametrize(
    ("attempts", "rows"),
    [
        ([], []),
        ([("a", 1, 2), ("b", 2, 3)], ["a", "b"]),
        ([("a", 1, 1), ("b", 1, 1), ("c", 2, 0)], ["ab", "c"]),
        ([("a", 1, 0), ("b", 5, 6)], ["ab"]),  # `a` has not ended
        ([("a", 1, 2), ("b", 1, 2), ("a", 5, 6), ("c", 7, 8)], ["ab", "c"]),  # `a` is tried again
        ([(ref, 1, 2) for ref in "abcdefg"] + [("h", 3, 4)], ["abcdefg", "h"]),
    ],
)
def test_calls_are_drawn_in_order_and_abreast_when_they_overlap(attempts, rows):
    tasks = [Task("0", "review.v1", "run", "flow")]
    for ref, began, ended in attempts:
        times = {"scheduled_time": began, "end_time": ended}
        tasks.append(Task(f"{ref}{began}", "review.v1.step", "run", ref, ref, **times))
    drawn = {}
    for box in draw({"tasks": [FUNCTION]}, tasks).boxes:
        drawn[box.y] = drawn.get(box.y, "") + box.ref
    assert [drawn[y] for y in sorted(drawn)] == ["flow", *rows]
