# RUN/metrics.csv and W&B, whose settings are under `logger` in config.yaml. Other files here add loggers to those.
