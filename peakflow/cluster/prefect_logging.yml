# The logs of flows and tasks go to the Prefect server, and none go to the terminal.
version: 1
disable_existing_loggers: false
handlers:
  api:
    class: prefect.logging.handlers.APILogHandler
  nowhere:
    class: logging.NullHandler
loggers:
  prefect:
    level: INFO
    handlers: [nowhere]
    propagate: false
  prefect.flow_runs:
    handlers: [api]
  prefect.task_runs:
    handlers: [api]
