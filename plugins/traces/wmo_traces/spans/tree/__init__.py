"""From spans, whatever wrote them, to traces."""
