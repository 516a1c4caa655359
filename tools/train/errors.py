"""How the training commands report bad input."""

import sys
from collections.abc import Callable


class InputError(Exception):
    """Something that the user can correct. The message says what."""


def warn(message: str) -> None:
    print(f"warning: {message}", file=sys.stderr)


def run_command(main: Callable[[], None]) -> None:
    try:
        main()
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        print("Interrupted. The same command resumes.", file=sys.stderr)
        sys.exit(130)
