# From the repository's root: docker build -f infra/Dockerfile -t steelyard .
FROM python:3.13-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv --without-pip /opt/steelyard \
 && pip --python /opt/steelyard/bin/python install --no-cache-dir ".[traces]"

FROM python:3.13-slim
RUN apt-get update \
 && apt-get install --yes --no-install-recommends git \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 10001 --create-home steelyard \
 && install -d -o steelyard /code
COPY --from=build /opt/steelyard /opt/steelyard
ENV PATH=/opt/steelyard/bin:$PATH
USER 10001
WORKDIR /code
EXPOSE 8000
CMD ["steelyard", "serve", "--host", "0.0.0.0", "--no-worker"]
