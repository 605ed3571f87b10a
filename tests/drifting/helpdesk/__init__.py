"""An IT desk: replies in prose, random ids, changing numbers, and requests to pass on."""
