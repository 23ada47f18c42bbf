"""Load Keras and its back end without their start-up messages."""

import os
import sys
import tempfile


def load_keras_quietly() -> None:
    if "keras" in sys.modules:
        return
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # Some messages are written from C++ before any log level applies, so the descriptor itself is diverted.
    terminal = os.dup(2)
    try:
        with tempfile.TemporaryFile() as sink:
            os.dup2(sink.fileno(), 2)
            import keras  # noqa: F401
    finally:
        os.dup2(terminal, 2)
        os.close(terminal)
