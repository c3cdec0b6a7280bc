# A visit counter, as a team would write it. tests/support/stack.py makes its images and its .env.
x-checked: &checked
  interval: 1s
  timeout: 5s
  retries: 30

services:
  web:
    image: ${NGINX_IMAGE}
    ports: ["127.0.0.1:${WEB_PORT:-0}:80"]
    volumes: ["./nginx.conf:/etc/nginx/conf.d/default.conf:ro"]
    networks: [front]
    depends_on:
      app: {condition: service_healthy}
    restart: unless-stopped

  app:
    build: ./app
    env_file: app.env
    expose: ["8000"]
    networks:
      front: {aliases: [backend]}
      back:
    depends_on:
      redis: {condition: service_healthy}
    healthcheck:
      <<: *checked
      test: [CMD, busybox, wget, -q, -O, /dev/null, "http://127.0.0.1:8000/health"]

  redis:
    image: ${REDIS_IMAGE}
    volumes: ["visits:/data"]
    networks:
      back: {aliases: [store]}
    healthcheck:
      <<: *checked
      test: redis-cli ping

networks:
  front:
  back:

volumes:
  visits:
