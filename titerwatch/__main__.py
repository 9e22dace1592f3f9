"""The program's entry. It imports next to nothing, so that Ctrl-C is quiet from the first moment."""

import signal
import sys


def _interrupt(*_: object) -> None:
    """Unwind once, without a traceback wherever that begins. A second Ctrl-C ends the process at once."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.excepthook = lambda *_: None
    sys.unraisablehook = lambda _: None
    raise KeyboardInterrupt


def main() -> None:
    if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:  # as it is for a job in the background
        signal.signal(signal.SIGINT, _interrupt)

    from titerwatch.cli import main as command_line

    command_line.main()


if __name__ == "__main__":
    main()
