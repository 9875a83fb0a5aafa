# The job of benchmarks/peers.py with lm-eval's command, which takes one model a call.
set -e
python=$1 url=$2 in_flight=$5
for model in a b; do
  "$python" -m lm_eval --model local-chat-completions --tasks golden --include_path "$(dirname "$0")" \
    --model_args "model=$model,base_url=$url/v1/chat/completions,num_concurrent=$in_flight" \
    --apply_chat_template --log_samples --output_path lm-eval-results
done
