#!/usr/bin/env bash
# Runs the example DAG on two dates, the second with a new class that sorts first.
set -euo pipefail
cd "$(dirname "$0")/../.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export PATH=$AIRFLOW_VENV/bin:$PATH AIRFLOW_HOME=$work AIRFLOW__CORE__DAGS_FOLDER=$work/dags
export AIRFLOW__CORE__LOAD_EXAMPLES=false NO_GCE_CHECK=true AWS_EC2_METADATA_DISABLED=true
export GCE_METADATA_HOST=127.0.0.1:9 GCE_METADATA_IP=127.0.0.1:9 OPENLINEAGE_DISABLED=true
export AIRFLOW_VAR_SHARDBEAM='{"source": "'$work'/images", "datasets": "'$work'/out", "options": {"size": 64}}'

install -D examples/airflow_dag.py "$work/dags/dag.py"
python examples/draw_shapes.py "$work/images"
airflow db migrate >"$work/log"
airflow dags test shardbeam_nightly 2026-03-01
cp -r "$work/images/val/square" "$work/images/train/aardvark"
airflow dags test shardbeam_nightly 2026-03-04 | tee "$work/log"

grep -q '20 added, 0 changed, 0 removed, 301 reused' "$work/log"
diff "$work/out/2026-03-01/labels.txt" <(printf '%s\n' circle square triangle)
diff "$work/out/2026-03-04/labels.txt" <(printf '%s\n' circle square triangle aardvark)
echo "The second night reused the first night's records, and kept its class ids."
