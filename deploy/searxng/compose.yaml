# A SearXNG for this machine alone. See docs/research.md.
services:
  searxng:
    image: docker.io/searxng/searxng:latest
    restart: unless-stopped
    ports:
      - "127.0.0.1:8888:8080"
    environment:
      SEARXNG_SECRET: ${SEARXNG_SECRET:?Set it to a long random text}
    volumes:
      - ./settings.yml:/etc/searxng/settings.yml:ro
