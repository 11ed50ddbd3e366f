if (requireNamespace("tinytest", quietly = TRUE)) tinytest::test_package("kreduce", color = FALSE)
