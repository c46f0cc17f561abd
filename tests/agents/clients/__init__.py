"""One module a client; `suite.py` lists them."""
