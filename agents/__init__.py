"""The bundled agents: one module or subpackage per method."""
