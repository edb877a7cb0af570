"""Live prediction over HTTP."""
