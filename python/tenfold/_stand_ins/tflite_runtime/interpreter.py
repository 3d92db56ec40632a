"""tenfold, under the name of TensorFlow Lite's interpreter."""

from tenfold import Interpreter, OpResolverType, SignatureRunner, load_delegate

__all__ = ["Interpreter", "OpResolverType", "SignatureRunner", "load_delegate"]
