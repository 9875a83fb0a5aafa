# The job of benchmarks/peers.py as a task of lm-eval.
task: golden
dataset_path: json
dataset_kwargs: {data_files: {test: cases.jsonl}}
test_split: test
output_type: generate_until
doc_to_text: "{{input}}"
doc_to_target: "{{target}}"
repeats: 3
metric_list: [{metric: exact_match, aggregation: mean, higher_is_better: true}]
