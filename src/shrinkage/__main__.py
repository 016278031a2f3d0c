"""The `shrinkage` program."""

import atexit
import gc
import os
import threading

_SECONDS_OF_IMPORTS = 1.0


def main() -> None:
    # Imports make many objects and no garbage. Searching them, as they load and again at exit,
    # would take a fifth of a short run.
    gc.disable()
    atexit.register(gc.freeze)
    resume = threading.Timer(_SECONDS_OF_IMPORTS, gc.enable)
    resume.daemon = True
    resume.start()
    # Idle BLAS threads otherwise spin for a tenth of a second after each library loads.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")

    from shrinkage.cli import app

    app(prog_name="shrinkage")


if __name__ == "__main__":
    main()
