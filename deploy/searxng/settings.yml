use_default_settings: true

server:
  # The limiter would take Stilts for a bot. The port is open only to this machine.
  limiter: false

search:
  # SearXNG serves only HTML unless it is told otherwise.
  formats:
    - html
    - json
