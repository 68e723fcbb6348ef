"""The fault drill: break a real installation under load, then check that nothing was lost. See docs/reliability.md."""
