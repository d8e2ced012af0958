# ONNX Runtime has no build for Python 3.15.
FROM python:3.14-slim AS base

COPY pyproject.toml README.md LICENSE /src/
COPY conf /src/conf
COPY crowdnet /src/crowdnet
RUN useradd --uid 1000 --create-home crowdnet && install -d -o crowdnet /work

# `docker run --user` may name a user that the image does not know, and that has no home.
ENV HOME=/tmp USER=crowdnet
WORKDIR /work
ENTRYPOINT ["crowdnet"]
CMD ["--help"]


# Counting alone, without torch: `docker build --target counting`.
FROM base AS counting

# GROUP=summaries adds Polars. The libraries' own tests, and OpenVINO's other devices, are not used.
ARG GROUP=counting
# hadolint ignore=DL3003,DL3013
RUN pip install --no-cache-dir --group "/src/pyproject.toml:${GROUP}" \
    && pip install --no-cache-dir --no-deps /src \
    && cd /usr/local/lib/python3.*/site-packages \
    && find scipy matplotlib shapely -name tests -prune -exec rm -r {} + \
    && rm -f openvino/libs/*_[gn]pu_*
USER 1000


# The default, for CPU and GPU: torch's wheels bring CUDA, and `--gpus all` brings the driver.
FROM base AS whole

# On a GPU, torch builds its Triton kernels with a C compiler when they are first used.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends gcc libc6-dev \
    && rm -r /var/lib/apt/lists/*

ARG EXTRAS=cuda
# hadolint ignore=DL3013
RUN pip install --no-cache-dir "/src[${EXTRAS}]"
USER 1000
