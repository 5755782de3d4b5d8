# One image for every service and the installer: `docker run moorage --help`.
ARG PYTHON_IMAGE=python:3.12-slim

FROM ${PYTHON_IMAGE} AS build
WORKDIR /source
ENV UV_COMPILE_BYTECODE=1 UV_LINK_MODE=copy UV_NO_CACHE=1

# Dependencies first, so that a change to the code reuses this layer. Their versions and hashes are
# the lock file's. py-rattler only fetches programs for the demo, and would add 86 MB.
COPY pyproject.toml requirements.lock ./
RUN python -m pip install --no-cache-dir "$(grep -o '^uv==[^ ]*' requirements.lock)" \
    && python -m venv --without-pip /opt/moorage \
    && echo py-rattler > excluded.txt \
    && python -m uv pip install --python /opt/moorage --requirements pyproject.toml \
        --constraints requirements.lock --excludes excluded.txt

COPY . .
RUN python -m uv pip install --python /opt/moorage --no-deps . \
    && mkdir -p /empty

FROM ${PYTHON_IMAGE}
COPY --from=build /opt/moorage /opt/moorage
# A volume that is mounted here takes this owner, so Compose can keep its secret in one.
COPY --from=build --chown=65532:65532 /empty /var/lib/moorage
ENV PATH=/opt/moorage/bin:$PATH MOORAGE_HOST=0.0.0.0 PYTHONUNBUFFERED=1
USER 65532:65532
ENTRYPOINT ["moorage"]
CMD ["--help"]
