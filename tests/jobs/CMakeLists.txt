repartee_pytest(batch_test test_batch.py)
repartee_pytest(row_files_test test_row_files.py)
repartee_pytest(eval_test test_eval.py)
