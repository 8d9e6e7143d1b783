"""Suites, the proving protocol, results, reports and the command line."""
