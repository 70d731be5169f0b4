"""`python -m bench.scale [CASE...]`: run each case at its usual size, and at ten times that."""

import asyncio
import sys

from bench.scale import MOST_TIMES, TIMES, all_cases, growth, measure


async def main(names: list[str]) -> str | None:
    """Returns what went wrong."""
    cases, failed = all_cases(), []
    if unknown := [name for name in names if name not in cases]:
        return f"No such case: {', '.join(unknown)}. There are: {', '.join(cases)}"
    for case in (cases[name] for name in names or cases):
        small, large = await measure(case, case.size), await measure(case, case.size * TIMES)
        print(f"{case.name}, at {case.size} and {case.size * TIMES}")
        for what, times in growth(small, large).items():
            print(f"  {what:14}{small[what]:9.2f}{large[what]:9.2f}{times:7.1f} times", flush=True)
            if times > MOST_TIMES * (TIMES if what in case.squared else 1):
                failed.append(f"{case.name} ({what})")
    return f"Grew more than {MOST_TIMES} times: {', '.join(failed)}" if failed else None


if __name__ == "__main__":
    sys.exit(asyncio.run(main(sys.argv[1:])))
