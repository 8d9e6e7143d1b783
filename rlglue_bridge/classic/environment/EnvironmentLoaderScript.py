"""Serves the environment that the command line names."""

from .EnvironmentLoader import loadEnvironmentLikeScript

loadEnvironmentLikeScript()
