"""The browser app: a server of views on `workflow`, and its pages in `static/`."""
