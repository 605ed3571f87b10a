"""What programs written for an earlier release rely on.

These are the shapes of world-model-optimizer 0.2.0, the two services that speak in those shapes,
and retired protocols. They import from `wmo_core` as before, and the rest of the core uses none.
"""
