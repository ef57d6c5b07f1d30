FROM python:3.13-slim AS build
RUN apt-get update && apt-get install -y --no-install-recommends gcc libmariadb-dev pkg-config
COPY . /source
RUN python -m venv /app && /app/bin/pip install --constraint /source/constraints.txt "/source[mysql]"

FROM python:3.13-slim
RUN apt-get update && apt-get install -y --no-install-recommends libmariadb3 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 costledger \
    && install -d -o costledger -m 700 /data
COPY --from=build /app /app
ENV PATH=/app/bin:$PATH COSTLEDGER_DATA_DIR=/data
USER 10001
WORKDIR /data
EXPOSE 8000
CMD ["costledger", "serve", "--host", "0.0.0.0"]
