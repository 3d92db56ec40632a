"""Only `interpreter` is tenfold's. The other modules are those of the real package, if it is installed."""

import pkgutil

__version__ = "2.4.1"
__path__ = pkgutil.extend_path(__path__, __name__)
