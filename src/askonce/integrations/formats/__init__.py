"""The providers' wire formats, one module each. `routes.py` says which one a URL speaks."""
