"""What the panels show, as Qt-free objects that emit signals."""
