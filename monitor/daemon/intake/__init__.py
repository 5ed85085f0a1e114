"""How files that match a PATH become runs, and how runs make room and expire."""
