"""Findings, written up as incidents that a person can act on."""
