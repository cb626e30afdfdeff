# Your own function of one row, sync or async. The row has prompt, final_text, messages and the data's columns.
kind: custom
fn: ??? # file.py:name
concurrency: 8
timeout: 60
