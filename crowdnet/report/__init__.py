"""What people read: rows, overlays, figures and the HTML report."""
