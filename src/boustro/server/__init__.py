"""The HTTP server: the LibreTranslate API, the native API, and the web page."""
