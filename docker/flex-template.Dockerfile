# The launcher of a Dataflow Flex Template, on top of the worker image: see docs/dataflow.md.
ARG WORKER_IMAGE
ARG LAUNCHER_IMAGE=gcr.io/dataflow-templates-base/python311-template-launcher-base

FROM ${LAUNCHER_IMAGE} AS launcher

FROM ${WORKER_IMAGE}
COPY --from=launcher /opt/google/dataflow/python_template_launcher /opt/google/dataflow/
ENV FLEX_TEMPLATE_PYTHON_PY_FILE=/opt/shardbeam/shardbeam/cli/launch.py
ENTRYPOINT ["/opt/google/dataflow/python_template_launcher"]
