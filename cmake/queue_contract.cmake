# The queue's contract suite. It needs a broker, so tests/e2e/test_queue_contract.py runs it.
if(CRASHMILL_TESTS)
  add_executable(queue-contract tests/queue/contract.c)
  target_include_directories(queue-contract PRIVATE tests/unit)
  target_link_libraries(queue-contract PRIVATE services PkgConfig::CMOCKA)
endif()
