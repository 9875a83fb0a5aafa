# Needs BuildKit. docs/operations.md says how to build and run it.
FROM python:3.14.8-slim-bookworm

ENV PATH=/opt/dgem-matrix/bin:$PATH \
    DGEM_MATRIX_CACHE=/var/cache/dgem-matrix \
    PYTHONUNBUFFERED=1 \
    DO_NOT_TRACK=1 \
    HF_HUB_DISABLE_TELEMETRY=1 \
    PREFECT_SERVER_ANALYTICS_ENABLED=false \
    PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY=false

RUN useradd --uid 10001 --user-group --create-home matrix \
    && install -d -o matrix -g matrix "$DGEM_MATRIX_CACHE"

# The base image ships its standard library without bytecode, which the run user could not write.
RUN python -c "import compileall, sysconfig; compileall.compile_dir(sysconfig.get_path('stdlib'), quiet=2)"

RUN --mount=type=bind,target=/src,rw \
    python -m venv /opt/dgem-matrix \
    && /opt/dgem-matrix/bin/pip install --quiet --no-cache-dir --compile -c /src/constraints.txt "/src[cloud-run]"

USER 10001:10001
WORKDIR /home/matrix

RUN --mount=type=secret,id=HF_TOKEN,uid=10001 \
    HF_TOKEN="$(cat /run/secrets/HF_TOKEN 2>/dev/null)" dgem-matrix --matrix v2 fetch --tier T0 T1

# A CMD and no ENTRYPOINT, so that the command of a Prefect worker replaces it whole.
CMD ["bash", "-c", "tier=${MATRIX_TIER:-T0}; now=$(date -u +%Y%m%d-%H%M); \
exec dgem-matrix run --tier \"$tier\" --label \"scheduled-${tier,,}-${now#*-}\" --out-dir \"runs/$now-$tier\" \
--log-json ${MATRIX_UPLOAD:+--upload \"$MATRIX_UPLOAD\"}"]
