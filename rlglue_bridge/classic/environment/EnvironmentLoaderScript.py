from .EnvironmentLoader import loadEnvironmentLikeScript

loadEnvironmentLikeScript()
