"""Estimates, their uncertainty, and the verdicts that every table and the gate share."""
