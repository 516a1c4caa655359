repartee_library(reference_logits SOURCES reference_logits.cc DEPS repartee_checkpoint)
repartee_library(thread_ranks SOURCES thread_ranks.cc DEPS repartee_backend)

repartee_test(checkpoint_test SOURCES config_test.cc shapes_test.cc weights_test.cc
  DEPS repartee_checkpoint)
repartee_test(transformer_test
  SOURCES encoder_decoder_test.cc transformer_test.cc ../backend/batches.cc
  DEPS repartee_cpu_backend repartee_reference_logits repartee_thread_ranks)

add_executable(logit_error logit_error.cc)
target_link_libraries(logit_error
  PRIVATE repartee_cpu_backend repartee_reference_logits repartee_thread_ranks)
repartee_pytest(hub_test test_hub.py)
repartee_pytest(real_checkpoints_test test_real_checkpoints.py LABELS model)
