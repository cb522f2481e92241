FROM python:3.11-slim

RUN --mount=type=bind,target=/source pip install --no-cache-dir "/source[serve,postgres]"
RUN useradd --uid 10001 gsmloc && install -d -o gsmloc -m 700 /var/lib/gsmloc

USER gsmloc
ENV STATE_DIRECTORY=/var/lib/gsmloc OPENBLAS_NUM_THREADS=1
VOLUME /var/lib/gsmloc
EXPOSE 8003

# Any reply will do, since this has no token.
HEALTHCHECK CMD ["python", "-c", "from http.client import HTTPConnection as H; h = H('127.0.0.1', 8003); h.request('GET', '/ping'); h.getresponse()"]
ENTRYPOINT ["gsmloc"]
CMD ["serve", "office", "--host", "0.0.0.0"]
