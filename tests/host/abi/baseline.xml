<abi-corpus version='2.1' soname='libkreduce.so.1'>
  <elf-function-symbols>
    <elf-symbol name='kr_abi_version' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_buffer_copy' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_cache_clear' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_covariance_add' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_covariance_check' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_covariance_create' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_covariance_destroy' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_covariance_multiply' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_covariance_power' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_covariance_prefix' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_covariance_scales' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_covariance_text' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_device_allocate' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_device_count' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_device_free' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_diagnostics' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_error_free' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_error_message' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_error_reword' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_error_status' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_expression_apply' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_expression_constant' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_expression_create' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_expression_destroy' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_expression_dim' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_expression_formula' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_expression_list' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_expression_plan' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_expression_text' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_expression_variable' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_gp_fit' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_gp_likelihood' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_kernel_choose' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_kernel_formula' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_list_count' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_list_entry' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_model_array' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_model_covariance' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_model_describe' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_model_destroy' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_model_estimate' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_model_from_bytes' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_model_kernel' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_model_predict' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_model_sample' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_model_to_bytes' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_nystrom_fit' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_nystrom_fit_weighted' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_options_create' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_options_destroy' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_options_get' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_options_set' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_options_set_progress' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_options_set_transport' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_partial_finish' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_partial_merge' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_partial_run' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_partial_width' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_plan_bind' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_plan_bound_input' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_plan_bound_memory' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_plan_compile' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_plan_create' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_plan_destroy' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_plan_explain' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_plan_from_bytes' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_plan_from_text' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_plan_gradients' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_plan_input' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_plan_input_count' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_plan_jvp' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_plan_keep_gradients' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_plan_memory' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_plan_output' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_plan_output_count' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_plan_run' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_plan_saving' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_plan_to_bytes' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_plan_to_text' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_plan_vjp' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_ranges_array' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_ranges_create' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_ranges_destroy' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_ranges_from_grid' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_ranges_from_groups' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_ranges_from_mask' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_reduce' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_release_memory' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_report_destroy' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_report_message' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_report_value' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_setting_get' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_setting_set' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_solve' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_solve_vjp' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_statistic' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_text_free' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_transport_fail' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_version' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_where_output_count' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_where_run' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_xla_handler' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='kr_xla_set_warning' version='KREDUCE_1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
  </elf-function-symbols>
  <elf-variable-symbols>
    <elf-symbol name='value_of_KR_ABI_VERSION' size='2' version='CONSTANTS' is-default-version='yes' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='value_of_KR_CATEGORY_I' size='1' version='CONSTANTS' is-default-version='yes' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='value_of_KR_CATEGORY_IJ' size='8' version='CONSTANTS' is-default-version='yes' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='value_of_KR_CATEGORY_INDICES' size='6' version='CONSTANTS' is-default-version='yes' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='value_of_KR_CATEGORY_INTEGER' size='17' version='CONSTANTS' is-default-version='yes' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='value_of_KR_CATEGORY_J' size='2' version='CONSTANTS' is-default-version='yes' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='value_of_KR_CATEGORY_PAIR' size='4' version='CONSTANTS' is-default-version='yes' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='value_of_KR_CATEGORY_PARAMETER' size='3' version='CONSTANTS' is-default-version='yes' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='value_of_KR_CATEGORY_TABLE' size='7' version='CONSTANTS' is-default-version='yes' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='value_of_KR_CATEGORY_UNUSED' size='5' version='CONSTANTS' is-default-version='yes' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='value_of_KR_DEVICE_CPU' size='2' version='CONSTANTS' is-default-version='yes' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='value_of_KR_DEVICE_CUDA' size='3' version='CONSTANTS' is-default-version='yes' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='value_of_KR_DTYPE_BFLOAT' size='5' version='CONSTANTS' is-default-version='yes' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='value_of_KR_DTYPE_BOOL' size='7' version='CONSTANTS' is-default-version='yes' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='value_of_KR_DTYPE_FLOAT' size='3' version='CONSTANTS' is-default-version='yes' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='value_of_KR_DTYPE_INT' size='1' version='CONSTANTS' is-default-version='yes' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='value_of_KR_DTYPE_UINT' size='2' version='CONSTANTS' is-default-version='yes' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='value_of_KR_ERR_ARGUMENT' size='2' version='CONSTANTS' is-default-version='yes' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='value_of_KR_ERR_CANCELLED' size='10' version='CONSTANTS' is-default-version='yes' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='value_of_KR_ERR_DEPENDENCY' size='18' version='CONSTANTS' is-default-version='yes' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='value_of_KR_ERR_DEVICE' size='11' version='CONSTANTS' is-default-version='yes' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='value_of_KR_ERR_DTYPE' size='5' version='CONSTANTS' is-default-version='yes' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='value_of_KR_ERR_FORMAT' size='12' version='CONSTANTS' is-default-version='yes' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='value_of_KR_ERR_FORMULA' size='3' version='CONSTANTS' is-default-version='yes' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='value_of_KR_ERR_INDEFINITE' size='17' version='CONSTANTS' is-default-version='yes' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='value_of_KR_ERR_INTERNAL' size='14' version='CONSTANTS' is-default-version='yes' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='value_of_KR_ERR_LIMIT' size='8' version='CONSTANTS' is-default-version='yes' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='value_of_KR_ERR_MEMORY' size='9' version='CONSTANTS' is-default-version='yes' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='value_of_KR_ERR_NONLINEAR' size='15' version='CONSTANTS' is-default-version='yes' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='value_of_KR_ERR_NOT_CONVERGED' size='19' version='CONSTANTS' is-default-version='yes' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='value_of_KR_ERR_NOT_FINITE' size='16' version='CONSTANTS' is-default-version='yes' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='value_of_KR_ERR_OPTION' size='7' version='CONSTANTS' is-default-version='yes' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='value_of_KR_ERR_RANGES' size='6' version='CONSTANTS' is-default-version='yes' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='value_of_KR_ERR_SHAPE' size='4' version='CONSTANTS' is-default-version='yes' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='value_of_KR_ERR_UNSUPPORTED' size='13' version='CONSTANTS' is-default-version='yes' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='value_of_KR_INPUT_ALPHA' version='CONSTANTS' is-default-version='yes' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='value_of_KR_LANGUAGE_C' size='1' version='CONSTANTS' is-default-version='yes' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='value_of_KR_LANGUAGE_FORTRAN' size='4' version='CONSTANTS' is-default-version='yes' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='value_of_KR_LANGUAGE_JULIA' size='3' version='CONSTANTS' is-default-version='yes' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='value_of_KR_LANGUAGE_R' size='2' version='CONSTANTS' is-default-version='yes' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='value_of_KR_MAX_NDIM' size='17' version='CONSTANTS' is-default-version='yes' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='value_of_KR_NO_NODE' size='1' version='CONSTANTS' is-default-version='yes' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='value_of_KR_OK' size='1' version='CONSTANTS' is-default-version='yes' type='object-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
  </elf-variable-symbols>
  <abi-instr address-size='64' path='stand_in.c' language='LANG_C11'>
    <type-decl name='char' size-in-bits='8' id='a84c031d'/>
    <array-type-def dimensions='1' type-id='a84c031d' size-in-bits='80' id='f0110942'>
      <subrange length='10' type-id='f0981eeb' id='487da03a'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='a84c031d' size-in-bits='88' id='ac0e5f9f'>
      <subrange length='11' type-id='f0981eeb' id='847bc017'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='a84c031d' size-in-bits='96' id='ac151b64'>
      <subrange length='12' type-id='f0981eeb' id='84827bdc'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='a84c031d' size-in-bits='104' id='f01347d9'>
      <subrange length='13' type-id='f0981eeb' id='487fded1'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='a84c031d' size-in-bits='112' id='f01a039e'>
      <subrange length='14' type-id='f0981eeb' id='48882d96'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='a84c031d' size-in-bits='120' id='ec17bebb'>
      <subrange length='15' type-id='f0981eeb' id='8484ba73'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='a84c031d' size-in-bits='128' id='ac1fa8c0'>
      <subrange length='16' type-id='f0981eeb' id='848d0938'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='a84c031d' size-in-bits='136' id='b01d7075'>
      <subrange length='17' type-id='f0981eeb' id='888ad0ed'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='a84c031d' size-in-bits='144' id='affd1cca'>
      <subrange length='18' type-id='f0981eeb' id='489127f2'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='a84c031d' size-in-bits='152' id='abfad7e7'>
      <subrange length='19' type-id='f0981eeb' id='448ee30f'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='a84c031d' size-in-bits='8' id='89feb1ec'>
      <subrange length='1' type-id='f0981eeb' id='52f813b4'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='a84c031d' size-in-bits='16' id='49f79167'>
      <subrange length='2' type-id='f0981eeb' id='52efc4ef'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='a84c031d' size-in-bits='24' id='4df9d64a'>
      <subrange length='3' type-id='f0981eeb' id='56f209d2'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='a84c031d' size-in-bits='32' id='8e0573fd'>
      <subrange length='4' type-id='f0981eeb' id='16fe7105'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='a84c031d' size-in-bits='40' id='4a08da88'>
      <subrange length='5' type-id='f0981eeb' id='53010e10'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='a84c031d' size-in-bits='48' id='4a008bc3'>
      <subrange length='6' type-id='f0981eeb' id='52fa524b'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='a84c031d' size-in-bits='56' id='4e02d0a6'>
      <subrange length='7' type-id='f0981eeb' id='16fc326e'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='a84c031d' size-in-bits='64' id='8e100159'>
      <subrange length='8' type-id='f0981eeb' id='56e0c0b1'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='a84c031d' size-in-bits='72' id='4a11d4e4'>
      <subrange length='9' type-id='f0981eeb' id='12e4273c'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='a84c031d' size-in-bits='infinite' id='e84913bd'>
      <subrange length='infinite' type-id='f0981eeb' id='031f2035'/>
    </array-type-def>
    <type-decl name='double' size-in-bits='64' id='a0eb0f08'/>
    <type-decl name='int' size-in-bits='32' id='95e97e5e'/>
    <type-decl name='long int' size-in-bits='64' id='95e97e5f'/>
    <class-decl name='kr_buffer' size-in-bits='384' is-struct='yes' visibility='default' id='6372e4c3'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='data' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='device_type' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='96'>
        <var-decl name='device_id' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='ndim' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='160'>
        <var-decl name='dtype_code' type-id='b96825af' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='168'>
        <var-decl name='dtype_bits' type-id='b96825af' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='176'>
        <var-decl name='dtype_lanes' type-id='149c6638' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='shape' type-id='505bed1a' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='strides' type-id='505bed1a' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='byte_offset' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='kr_transport' size-in-bits='384' is-struct='yes' visibility='default' id='2606624a'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='context' type-id='eaa32e2f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='rank' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='96'>
        <var-decl name='size' type-id='3ff5601b' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='sum' type-id='c3c9707f' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='maximum' type-id='f1aac7fa' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='start' type-id='ae764f31' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='advance' type-id='dbff155c' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='__int32_t' type-id='95e97e5e' id='33f57a65'/>
    <typedef-decl name='__int64_t' type-id='95e97e5f' id='0c9942d2'/>
    <typedef-decl name='__uint16_t' type-id='f0981eec' id='253c2d2a'/>
    <typedef-decl name='__uint64_t' type-id='f0981eeb' id='8910171f'/>
    <typedef-decl name='__uint8_t' type-id='002ac4a6' id='c51d6389'/>
    <typedef-decl name='int32_t' type-id='33f57a65' id='3ff5601b'/>
    <typedef-decl name='int64_t' type-id='0c9942d2' id='9da381c4'/>
    <typedef-decl name='kr_allocate_fn' type-id='b440de94' id='39bf96ea'/>
    <typedef-decl name='kr_buffer' type-id='6372e4c3' id='a4cd8c68'/>
    <typedef-decl name='kr_covariance' type-id='18720ae0' id='51dc29fb'/>
    <typedef-decl name='kr_error' type-id='1827f7f9' id='6810bf88'/>
    <typedef-decl name='kr_expression' type-id='37aab5b3' id='8fcf769c'/>
    <typedef-decl name='kr_model' type-id='556e7582' id='b9403aeb'/>
    <typedef-decl name='kr_options' type-id='262683fd' id='05664090'/>
    <typedef-decl name='kr_plan' type-id='bb619d1a' id='84a61405'/>
    <typedef-decl name='kr_progress_fn' type-id='7a8b0af6' id='f2d4761e'/>
    <typedef-decl name='kr_ranges' type-id='871b936b' id='4d6a5888'/>
    <typedef-decl name='kr_report' type-id='10afef43' id='34378c8c'/>
    <typedef-decl name='kr_status' type-id='3ff5601b' id='1b2331c0'/>
    <typedef-decl name='kr_transport' type-id='2606624a' id='6f3277ab'/>
    <typedef-decl name='kr_xla_warning_fn' type-id='70487b28' id='b83fe12b'/>
    <typedef-decl name='uint16_t' type-id='253c2d2a' id='149c6638'/>
    <typedef-decl name='uint64_t' type-id='8910171f' id='9c313c2d'/>
    <typedef-decl name='uint8_t' type-id='c51d6389' id='b96825af'/>
    <type-decl name='unsigned char' size-in-bits='8' id='002ac4a6'/>
    <type-decl name='unsigned long int' size-in-bits='64' id='f0981eeb'/>
    <type-decl name='unsigned short int' size-in-bits='16' id='f0981eec'/>
    <pointer-type-def type-id='a84c031d' size-in-bits='64' id='26a90f95'/>
    <pointer-type-def type-id='26a90f95' size-in-bits='64' id='9b23c9ad'/>
    <qualified-type-def type-id='a84c031d' const='yes' id='9b45d938'/>
    <pointer-type-def type-id='9b45d938' size-in-bits='64' id='80f4b756'/>
    <qualified-type-def type-id='80f4b756' const='yes' id='b99c00c9'/>
    <pointer-type-def type-id='b99c00c9' size-in-bits='64' id='13956559'/>
    <pointer-type-def type-id='80f4b756' size-in-bits='64' id='7d3cd834'/>
    <qualified-type-def type-id='a0eb0f08' const='yes' id='c80c3491'/>
    <pointer-type-def type-id='c80c3491' size-in-bits='64' id='a6370261'/>
    <qualified-type-def type-id='9da381c4' const='yes' id='f07b7694'/>
    <pointer-type-def type-id='f07b7694' size-in-bits='64' id='505bed1a'/>
    <qualified-type-def type-id='a4cd8c68' const='yes' id='197d17d8'/>
    <pointer-type-def type-id='197d17d8' size-in-bits='64' id='11ecb1f6'/>
    <qualified-type-def type-id='51dc29fb' const='yes' id='df543bab'/>
    <pointer-type-def type-id='df543bab' size-in-bits='64' id='1299ac13'/>
    <qualified-type-def type-id='6810bf88' const='yes' id='529eb9b8'/>
    <pointer-type-def type-id='529eb9b8' size-in-bits='64' id='a1de20d6'/>
    <qualified-type-def type-id='8fcf769c' const='yes' id='6d743aec'/>
    <pointer-type-def type-id='6d743aec' size-in-bits='64' id='13f885b2'/>
    <qualified-type-def type-id='b9403aeb' const='yes' id='a62cb2fb'/>
    <pointer-type-def type-id='a62cb2fb' size-in-bits='64' id='695d7f03'/>
    <qualified-type-def type-id='05664090' const='yes' id='6582f5c0'/>
    <pointer-type-def type-id='6582f5c0' size-in-bits='64' id='b7291f5e'/>
    <qualified-type-def type-id='84a61405' const='yes' id='c14c4c55'/>
    <pointer-type-def type-id='c14c4c55' size-in-bits='64' id='ca1c6bed'/>
    <pointer-type-def type-id='ca1c6bed' size-in-bits='64' id='f1bdaa45'/>
    <qualified-type-def type-id='4d6a5888' const='yes' id='484fea38'/>
    <pointer-type-def type-id='484fea38' size-in-bits='64' id='e7cd7a56'/>
    <qualified-type-def type-id='34378c8c' const='yes' id='73b64f7c'/>
    <pointer-type-def type-id='73b64f7c' size-in-bits='64' id='7dfee462'/>
    <qualified-type-def type-id='6f3277ab' const='yes' id='1264fb3b'/>
    <pointer-type-def type-id='1264fb3b' size-in-bits='64' id='05f73bc3'/>
    <pointer-type-def type-id='a0eb0f08' size-in-bits='64' id='7408d286'/>
    <pointer-type-def type-id='3ff5601b' size-in-bits='64' id='4aafb922'/>
    <pointer-type-def type-id='9da381c4' size-in-bits='64' id='cb785ebf'/>
    <pointer-type-def type-id='a4cd8c68' size-in-bits='64' id='fd7fa113'/>
    <pointer-type-def type-id='51dc29fb' size-in-bits='64' id='a70f0e16'/>
    <pointer-type-def type-id='a70f0e16' size-in-bits='64' id='38b36874'/>
    <pointer-type-def type-id='6810bf88' size-in-bits='64' id='c42ed471'/>
    <pointer-type-def type-id='c42ed471' size-in-bits='64' id='30b84b41'/>
    <pointer-type-def type-id='8fcf769c' size-in-bits='64' id='c0dad083'/>
    <pointer-type-def type-id='c0dad083' size-in-bits='64' id='41767a0b'/>
    <pointer-type-def type-id='b9403aeb' size-in-bits='64' id='19696880'/>
    <pointer-type-def type-id='19696880' size-in-bits='64' id='aaefc39e'/>
    <pointer-type-def type-id='05664090' size-in-bits='64' id='ed548c6d'/>
    <pointer-type-def type-id='ed548c6d' size-in-bits='64' id='e318d3c5'/>
    <pointer-type-def type-id='84a61405' size-in-bits='64' id='93358c58'/>
    <pointer-type-def type-id='93358c58' size-in-bits='64' id='2f4c1776'/>
    <pointer-type-def type-id='4d6a5888' size-in-bits='64' id='0e0c6aab'/>
    <pointer-type-def type-id='0e0c6aab' size-in-bits='64' id='9e8ba913'/>
    <pointer-type-def type-id='34378c8c' size-in-bits='64' id='3c812c63'/>
    <pointer-type-def type-id='3c812c63' size-in-bits='64' id='8858b6eb'/>
    <pointer-type-def type-id='5113b296' size-in-bits='64' id='70487b28'/>
    <pointer-type-def type-id='2425a43c' size-in-bits='64' id='7a8b0af6'/>
    <pointer-type-def type-id='f2f48dea' size-in-bits='64' id='b440de94'/>
    <pointer-type-def type-id='32cf32db' size-in-bits='64' id='c3c9707f'/>
    <pointer-type-def type-id='1edc0110' size-in-bits='64' id='f1aac7fa'/>
    <pointer-type-def type-id='dd42ab12' size-in-bits='64' id='dbff155c'/>
    <pointer-type-def type-id='05f197b5' size-in-bits='64' id='ae764f31'/>
    <pointer-type-def type-id='48b5725f' size-in-bits='64' id='eaa32e2f'/>
    <pointer-type-def type-id='eaa32e2f' size-in-bits='64' id='63e171df'/>
    <class-decl name='kr_covariance' is-struct='yes' visibility='default' is-declaration-only='yes' id='18720ae0'/>
    <class-decl name='kr_error' is-struct='yes' visibility='default' is-declaration-only='yes' id='1827f7f9'/>
    <class-decl name='kr_expression' is-struct='yes' visibility='default' is-declaration-only='yes' id='37aab5b3'/>
    <class-decl name='kr_model' is-struct='yes' visibility='default' is-declaration-only='yes' id='556e7582'/>
    <class-decl name='kr_options' is-struct='yes' visibility='default' is-declaration-only='yes' id='262683fd'/>
    <class-decl name='kr_plan' is-struct='yes' visibility='default' is-declaration-only='yes' id='bb619d1a'/>
    <class-decl name='kr_ranges' is-struct='yes' visibility='default' is-declaration-only='yes' id='871b936b'/>
    <class-decl name='kr_report' is-struct='yes' visibility='default' is-declaration-only='yes' id='10afef43'/>
    <type-decl name='void' id='48b5725f'/>
    <function-decl name='kr_abi_version' mangled-name='kr_abi_version' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_abi_version@@KREDUCE_1'>
      <return type-id='3ff5601b'/>
    </function-decl>
    <function-decl name='kr_version' mangled-name='kr_version' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_version@@KREDUCE_1'>
      <return type-id='80f4b756'/>
    </function-decl>
    <function-decl name='kr_error_status' mangled-name='kr_error_status' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_error_status@@KREDUCE_1'>
      <parameter type-id='a1de20d6'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_error_message' mangled-name='kr_error_message' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_error_message@@KREDUCE_1'>
      <parameter type-id='a1de20d6'/>
      <return type-id='80f4b756'/>
    </function-decl>
    <function-decl name='kr_error_reword' mangled-name='kr_error_reword' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_error_reword@@KREDUCE_1'>
      <parameter type-id='c42ed471'/>
      <parameter type-id='3ff5601b'/>
      <parameter type-id='80f4b756'/>
      <return type-id='80f4b756'/>
    </function-decl>
    <function-decl name='kr_error_free' mangled-name='kr_error_free' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_error_free@@KREDUCE_1'>
      <parameter type-id='c42ed471'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='kr_text_free' mangled-name='kr_text_free' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_text_free@@KREDUCE_1'>
      <parameter type-id='26a90f95'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='kr_options_create' mangled-name='kr_options_create' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_options_create@@KREDUCE_1'>
      <parameter type-id='e318d3c5'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_options_destroy' mangled-name='kr_options_destroy' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_options_destroy@@KREDUCE_1'>
      <parameter type-id='ed548c6d'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='kr_options_set' mangled-name='kr_options_set' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_options_set@@KREDUCE_1'>
      <parameter type-id='ed548c6d'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_options_get' mangled-name='kr_options_get' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_options_get@@KREDUCE_1'>
      <parameter type-id='b7291f5e'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='9b23c9ad'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_options_set_progress' mangled-name='kr_options_set_progress' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_options_set_progress@@KREDUCE_1'>
      <parameter type-id='ed548c6d'/>
      <parameter type-id='f2d4761e'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_device_count' mangled-name='kr_device_count' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_device_count@@KREDUCE_1'>
      <parameter type-id='3ff5601b'/>
      <parameter type-id='cb785ebf'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_device_allocate' mangled-name='kr_device_allocate' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_device_allocate@@KREDUCE_1'>
      <parameter type-id='3ff5601b'/>
      <parameter type-id='3ff5601b'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='63e171df'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_device_free' mangled-name='kr_device_free' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_device_free@@KREDUCE_1'>
      <parameter type-id='3ff5601b'/>
      <parameter type-id='3ff5601b'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='kr_buffer_copy' mangled-name='kr_buffer_copy' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_buffer_copy@@KREDUCE_1'>
      <parameter type-id='11ecb1f6'/>
      <parameter type-id='11ecb1f6'/>
      <parameter type-id='b7291f5e'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_ranges_create' mangled-name='kr_ranges_create' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_ranges_create@@KREDUCE_1'>
      <parameter type-id='11ecb1f6'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='b7291f5e'/>
      <parameter type-id='9e8ba913'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_ranges_from_groups' mangled-name='kr_ranges_from_groups' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_ranges_from_groups@@KREDUCE_1'>
      <parameter type-id='11ecb1f6'/>
      <parameter type-id='11ecb1f6'/>
      <parameter type-id='b7291f5e'/>
      <parameter type-id='9e8ba913'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_ranges_from_mask' mangled-name='kr_ranges_from_mask' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_ranges_from_mask@@KREDUCE_1'>
      <parameter type-id='11ecb1f6'/>
      <parameter type-id='11ecb1f6'/>
      <parameter type-id='11ecb1f6'/>
      <parameter type-id='b7291f5e'/>
      <parameter type-id='9e8ba913'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_ranges_from_grid' mangled-name='kr_ranges_from_grid' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_ranges_from_grid@@KREDUCE_1'>
      <parameter type-id='11ecb1f6'/>
      <parameter type-id='11ecb1f6'/>
      <parameter type-id='a0eb0f08'/>
      <parameter type-id='a0eb0f08'/>
      <parameter type-id='11ecb1f6'/>
      <parameter type-id='11ecb1f6'/>
      <parameter type-id='b7291f5e'/>
      <parameter type-id='9e8ba913'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_ranges_array' mangled-name='kr_ranges_array' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_ranges_array@@KREDUCE_1'>
      <parameter type-id='e7cd7a56'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='fd7fa113'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_ranges_destroy' mangled-name='kr_ranges_destroy' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_ranges_destroy@@KREDUCE_1'>
      <parameter type-id='0e0c6aab'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='kr_plan_create' mangled-name='kr_plan_create' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_plan_create@@KREDUCE_1'>
      <parameter type-id='80f4b756'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='3ff5601b'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='2f4c1776'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_plan_destroy' mangled-name='kr_plan_destroy' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_plan_destroy@@KREDUCE_1'>
      <parameter type-id='93358c58'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='kr_plan_vjp' mangled-name='kr_plan_vjp' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_plan_vjp@@KREDUCE_1'>
      <parameter type-id='ca1c6bed'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='2f4c1776'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_plan_gradients' mangled-name='kr_plan_gradients' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_plan_gradients@@KREDUCE_1'>
      <parameter type-id='ca1c6bed'/>
      <parameter type-id='505bed1a'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='2f4c1776'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_plan_keep_gradients' mangled-name='kr_plan_keep_gradients' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_plan_keep_gradients@@KREDUCE_1'>
      <parameter type-id='ca1c6bed'/>
      <parameter type-id='505bed1a'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='2f4c1776'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_plan_jvp' mangled-name='kr_plan_jvp' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_plan_jvp@@KREDUCE_1'>
      <parameter type-id='ca1c6bed'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='2f4c1776'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_plan_saving' mangled-name='kr_plan_saving' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_plan_saving@@KREDUCE_1'>
      <parameter type-id='ca1c6bed'/>
      <parameter type-id='2f4c1776'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_plan_to_text' mangled-name='kr_plan_to_text' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_plan_to_text@@KREDUCE_1'>
      <parameter type-id='ca1c6bed'/>
      <parameter type-id='9b23c9ad'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_plan_from_text' mangled-name='kr_plan_from_text' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_plan_from_text@@KREDUCE_1'>
      <parameter type-id='80f4b756'/>
      <parameter type-id='2f4c1776'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_plan_input_count' mangled-name='kr_plan_input_count' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_plan_input_count@@KREDUCE_1'>
      <parameter type-id='ca1c6bed'/>
      <parameter type-id='cb785ebf'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_plan_input' mangled-name='kr_plan_input' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_plan_input@@KREDUCE_1'>
      <parameter type-id='ca1c6bed'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='7d3cd834'/>
      <parameter type-id='4aafb922'/>
      <parameter type-id='cb785ebf'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_plan_output_count' mangled-name='kr_plan_output_count' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_plan_output_count@@KREDUCE_1'>
      <parameter type-id='ca1c6bed'/>
      <parameter type-id='cb785ebf'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_plan_output' mangled-name='kr_plan_output' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_plan_output@@KREDUCE_1'>
      <parameter type-id='ca1c6bed'/>
      <parameter type-id='11ecb1f6'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='4aafb922'/>
      <parameter type-id='4aafb922'/>
      <parameter type-id='4aafb922'/>
      <parameter type-id='cb785ebf'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_plan_run' mangled-name='kr_plan_run' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_plan_run@@KREDUCE_1'>
      <parameter type-id='ca1c6bed'/>
      <parameter type-id='11ecb1f6'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='e7cd7a56'/>
      <parameter type-id='11ecb1f6'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='b7291f5e'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_plan_memory' mangled-name='kr_plan_memory' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_plan_memory@@KREDUCE_1'>
      <parameter type-id='ca1c6bed'/>
      <parameter type-id='11ecb1f6'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='e7cd7a56'/>
      <parameter type-id='11ecb1f6'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='b7291f5e'/>
      <parameter type-id='cb785ebf'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_plan_compile' mangled-name='kr_plan_compile' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_plan_compile@@KREDUCE_1'>
      <parameter type-id='ca1c6bed'/>
      <parameter type-id='3ff5601b'/>
      <parameter type-id='b7291f5e'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_plan_explain' mangled-name='kr_plan_explain' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_plan_explain@@KREDUCE_1'>
      <parameter type-id='ca1c6bed'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='3ff5601b'/>
      <parameter type-id='b7291f5e'/>
      <parameter type-id='9b23c9ad'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_reduce' mangled-name='kr_reduce' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_reduce@@KREDUCE_1'>
      <parameter type-id='80f4b756'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='3ff5601b'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='11ecb1f6'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='e7cd7a56'/>
      <parameter type-id='11ecb1f6'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='b7291f5e'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_plan_bind' mangled-name='kr_plan_bind' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_plan_bind@@KREDUCE_1'>
      <parameter type-id='ca1c6bed'/>
      <parameter type-id='505bed1a'/>
      <parameter type-id='11ecb1f6'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='b7291f5e'/>
      <parameter type-id='2f4c1776'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_plan_bound_input' mangled-name='kr_plan_bound_input' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_plan_bound_input@@KREDUCE_1'>
      <parameter type-id='ca1c6bed'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='fd7fa113'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_plan_bound_memory' mangled-name='kr_plan_bound_memory' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_plan_bound_memory@@KREDUCE_1'>
      <parameter type-id='ca1c6bed'/>
      <parameter type-id='cb785ebf'/>
      <parameter type-id='cb785ebf'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_plan_to_bytes' mangled-name='kr_plan_to_bytes' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_plan_to_bytes@@KREDUCE_1'>
      <parameter type-id='ca1c6bed'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='cb785ebf'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_plan_from_bytes' mangled-name='kr_plan_from_bytes' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_plan_from_bytes@@KREDUCE_1'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='2f4c1776'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_partial_width' mangled-name='kr_partial_width' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_partial_width@@KREDUCE_1'>
      <parameter type-id='ca1c6bed'/>
      <parameter type-id='cb785ebf'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_partial_run' mangled-name='kr_partial_run' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_partial_run@@KREDUCE_1'>
      <parameter type-id='ca1c6bed'/>
      <parameter type-id='11ecb1f6'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='e7cd7a56'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='11ecb1f6'/>
      <parameter type-id='b7291f5e'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_partial_merge' mangled-name='kr_partial_merge' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_partial_merge@@KREDUCE_1'>
      <parameter type-id='ca1c6bed'/>
      <parameter type-id='11ecb1f6'/>
      <parameter type-id='11ecb1f6'/>
      <parameter type-id='b7291f5e'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_partial_finish' mangled-name='kr_partial_finish' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_partial_finish@@KREDUCE_1'>
      <parameter type-id='ca1c6bed'/>
      <parameter type-id='11ecb1f6'/>
      <parameter type-id='11ecb1f6'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='b7291f5e'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_kernel_formula' mangled-name='kr_kernel_formula' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_kernel_formula@@KREDUCE_1'>
      <parameter type-id='80f4b756'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='9b23c9ad'/>
      <parameter type-id='9b23c9ad'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_model_kernel' mangled-name='kr_model_kernel' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_model_kernel@@KREDUCE_1'>
      <parameter type-id='80f4b756'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='2f4c1776'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_kernel_choose' mangled-name='kr_kernel_choose' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_kernel_choose@@KREDUCE_1'>
      <parameter type-id='80f4b756'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='13956559'/>
      <parameter type-id='505bed1a'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='7d3cd834'/>
      <parameter type-id='9b23c9ad'/>
      <parameter type-id='9b23c9ad'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_report_value' mangled-name='kr_report_value' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_report_value@@KREDUCE_1'>
      <parameter type-id='7dfee462'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='7408d286'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_report_message' mangled-name='kr_report_message' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_report_message@@KREDUCE_1'>
      <parameter type-id='7dfee462'/>
      <return type-id='80f4b756'/>
    </function-decl>
    <function-decl name='kr_report_destroy' mangled-name='kr_report_destroy' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_report_destroy@@KREDUCE_1'>
      <parameter type-id='3c812c63'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='kr_solve' mangled-name='kr_solve' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_solve@@KREDUCE_1'>
      <parameter type-id='ca1c6bed'/>
      <parameter type-id='11ecb1f6'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='11ecb1f6'/>
      <parameter type-id='11ecb1f6'/>
      <parameter type-id='e7cd7a56'/>
      <parameter type-id='11ecb1f6'/>
      <parameter type-id='b7291f5e'/>
      <parameter type-id='8858b6eb'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_solve_vjp' mangled-name='kr_solve_vjp' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_solve_vjp@@KREDUCE_1'>
      <parameter type-id='ca1c6bed'/>
      <parameter type-id='11ecb1f6'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='11ecb1f6'/>
      <parameter type-id='e7cd7a56'/>
      <parameter type-id='11ecb1f6'/>
      <parameter type-id='11ecb1f6'/>
      <parameter type-id='505bed1a'/>
      <parameter type-id='11ecb1f6'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='b7291f5e'/>
      <parameter type-id='8858b6eb'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_gp_likelihood' mangled-name='kr_gp_likelihood' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_gp_likelihood@@KREDUCE_1'>
      <parameter type-id='ca1c6bed'/>
      <parameter type-id='11ecb1f6'/>
      <parameter type-id='11ecb1f6'/>
      <parameter type-id='11ecb1f6'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='11ecb1f6'/>
      <parameter type-id='7408d286'/>
      <parameter type-id='11ecb1f6'/>
      <parameter type-id='b7291f5e'/>
      <parameter type-id='8858b6eb'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_gp_fit' mangled-name='kr_gp_fit' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_gp_fit@@KREDUCE_1'>
      <parameter type-id='ca1c6bed'/>
      <parameter type-id='11ecb1f6'/>
      <parameter type-id='11ecb1f6'/>
      <parameter type-id='11ecb1f6'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='11ecb1f6'/>
      <parameter type-id='b7291f5e'/>
      <parameter type-id='aaefc39e'/>
      <parameter type-id='8858b6eb'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_nystrom_fit' mangled-name='kr_nystrom_fit' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_nystrom_fit@@KREDUCE_1'>
      <parameter type-id='ca1c6bed'/>
      <parameter type-id='11ecb1f6'/>
      <parameter type-id='11ecb1f6'/>
      <parameter type-id='11ecb1f6'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='11ecb1f6'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='a0eb0f08'/>
      <parameter type-id='b7291f5e'/>
      <parameter type-id='aaefc39e'/>
      <parameter type-id='8858b6eb'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_nystrom_fit_weighted' mangled-name='kr_nystrom_fit_weighted' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_nystrom_fit_weighted@@KREDUCE_1'>
      <parameter type-id='ca1c6bed'/>
      <parameter type-id='11ecb1f6'/>
      <parameter type-id='11ecb1f6'/>
      <parameter type-id='11ecb1f6'/>
      <parameter type-id='11ecb1f6'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='11ecb1f6'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='a0eb0f08'/>
      <parameter type-id='b7291f5e'/>
      <parameter type-id='aaefc39e'/>
      <parameter type-id='8858b6eb'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_model_predict' mangled-name='kr_model_predict' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_model_predict@@KREDUCE_1'>
      <parameter type-id='695d7f03'/>
      <parameter type-id='11ecb1f6'/>
      <parameter type-id='11ecb1f6'/>
      <parameter type-id='11ecb1f6'/>
      <parameter type-id='b7291f5e'/>
      <parameter type-id='8858b6eb'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_model_covariance' mangled-name='kr_model_covariance' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_model_covariance@@KREDUCE_1'>
      <parameter type-id='695d7f03'/>
      <parameter type-id='11ecb1f6'/>
      <parameter type-id='11ecb1f6'/>
      <parameter type-id='11ecb1f6'/>
      <parameter type-id='b7291f5e'/>
      <parameter type-id='8858b6eb'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_model_sample' mangled-name='kr_model_sample' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_model_sample@@KREDUCE_1'>
      <parameter type-id='695d7f03'/>
      <parameter type-id='11ecb1f6'/>
      <parameter type-id='11ecb1f6'/>
      <parameter type-id='b7291f5e'/>
      <parameter type-id='8858b6eb'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_model_describe' mangled-name='kr_model_describe' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_model_describe@@KREDUCE_1'>
      <parameter type-id='695d7f03'/>
      <parameter type-id='7d3cd834'/>
      <parameter type-id='f1bdaa45'/>
      <parameter type-id='cb785ebf'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_model_array' mangled-name='kr_model_array' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_model_array@@KREDUCE_1'>
      <parameter type-id='695d7f03'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='7d3cd834'/>
      <parameter type-id='fd7fa113'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_model_estimate' mangled-name='kr_model_estimate' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_model_estimate@@KREDUCE_1'>
      <parameter type-id='695d7f03'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='fd7fa113'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_model_to_bytes' mangled-name='kr_model_to_bytes' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_model_to_bytes@@KREDUCE_1'>
      <parameter type-id='695d7f03'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='cb785ebf'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_model_from_bytes' mangled-name='kr_model_from_bytes' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_model_from_bytes@@KREDUCE_1'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='aaefc39e'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_model_destroy' mangled-name='kr_model_destroy' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_model_destroy@@KREDUCE_1'>
      <parameter type-id='19696880'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='kr_setting_set' mangled-name='kr_setting_set' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_setting_set@@KREDUCE_1'>
      <parameter type-id='80f4b756'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_setting_get' mangled-name='kr_setting_get' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_setting_get@@KREDUCE_1'>
      <parameter type-id='80f4b756'/>
      <parameter type-id='9b23c9ad'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_statistic' mangled-name='kr_statistic' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_statistic@@KREDUCE_1'>
      <parameter type-id='80f4b756'/>
      <parameter type-id='cb785ebf'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_cache_clear' mangled-name='kr_cache_clear' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_cache_clear@@KREDUCE_1'>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_release_memory' mangled-name='kr_release_memory' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_release_memory@@KREDUCE_1'>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_diagnostics' mangled-name='kr_diagnostics' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_diagnostics@@KREDUCE_1'>
      <parameter type-id='9b23c9ad'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_list_count' mangled-name='kr_list_count' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_list_count@@KREDUCE_1'>
      <parameter type-id='80f4b756'/>
      <parameter type-id='cb785ebf'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_list_entry' mangled-name='kr_list_entry' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_list_entry@@KREDUCE_1'>
      <parameter type-id='80f4b756'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='7d3cd834'/>
      <parameter type-id='7d3cd834'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_covariance_create' mangled-name='kr_covariance_create' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_covariance_create@@KREDUCE_1'>
      <parameter type-id='80f4b756'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='505bed1a'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='a0eb0f08'/>
      <parameter type-id='38b36874'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_covariance_add' mangled-name='kr_covariance_add' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_covariance_add@@KREDUCE_1'>
      <parameter type-id='1299ac13'/>
      <parameter type-id='1299ac13'/>
      <parameter type-id='38b36874'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_covariance_multiply' mangled-name='kr_covariance_multiply' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_covariance_multiply@@KREDUCE_1'>
      <parameter type-id='1299ac13'/>
      <parameter type-id='1299ac13'/>
      <parameter type-id='38b36874'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_covariance_power' mangled-name='kr_covariance_power' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_covariance_power@@KREDUCE_1'>
      <parameter type-id='1299ac13'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='38b36874'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_covariance_prefix' mangled-name='kr_covariance_prefix' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_covariance_prefix@@KREDUCE_1'>
      <parameter type-id='1299ac13'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='7d3cd834'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_covariance_text' mangled-name='kr_covariance_text' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_covariance_text@@KREDUCE_1'>
      <parameter type-id='1299ac13'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='13956559'/>
      <parameter type-id='505bed1a'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='9b23c9ad'/>
      <parameter type-id='9b23c9ad'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_covariance_check' mangled-name='kr_covariance_check' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_covariance_check@@KREDUCE_1'>
      <parameter type-id='80f4b756'/>
      <parameter type-id='a6370261'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_covariance_scales' mangled-name='kr_covariance_scales' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_covariance_scales@@KREDUCE_1'>
      <parameter type-id='11ecb1f6'/>
      <parameter type-id='b7291f5e'/>
      <parameter type-id='cb785ebf'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_covariance_destroy' mangled-name='kr_covariance_destroy' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_covariance_destroy@@KREDUCE_1'>
      <parameter type-id='a70f0e16'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='kr_expression_create' mangled-name='kr_expression_create' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_expression_create@@KREDUCE_1'>
      <parameter type-id='41767a0b'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_expression_destroy' mangled-name='kr_expression_destroy' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_expression_destroy@@KREDUCE_1'>
      <parameter type-id='c0dad083'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <function-decl name='kr_expression_variable' mangled-name='kr_expression_variable' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_expression_variable@@KREDUCE_1'>
      <parameter type-id='c0dad083'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='3ff5601b'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='cb785ebf'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_expression_constant' mangled-name='kr_expression_constant' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_expression_constant@@KREDUCE_1'>
      <parameter type-id='c0dad083'/>
      <parameter type-id='a0eb0f08'/>
      <parameter type-id='cb785ebf'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_expression_list' mangled-name='kr_expression_list' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_expression_list@@KREDUCE_1'>
      <parameter type-id='c0dad083'/>
      <parameter type-id='505bed1a'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='cb785ebf'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_expression_apply' mangled-name='kr_expression_apply' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_expression_apply@@KREDUCE_1'>
      <parameter type-id='c0dad083'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='505bed1a'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='cb785ebf'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_expression_formula' mangled-name='kr_expression_formula' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_expression_formula@@KREDUCE_1'>
      <parameter type-id='c0dad083'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='13956559'/>
      <parameter type-id='505bed1a'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='cb785ebf'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_expression_dim' mangled-name='kr_expression_dim' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_expression_dim@@KREDUCE_1'>
      <parameter type-id='13f885b2'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='cb785ebf'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_expression_plan' mangled-name='kr_expression_plan' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_expression_plan@@KREDUCE_1'>
      <parameter type-id='13f885b2'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='3ff5601b'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='2f4c1776'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_expression_text' mangled-name='kr_expression_text' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_expression_text@@KREDUCE_1'>
      <parameter type-id='13f885b2'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='9b23c9ad'/>
      <parameter type-id='9b23c9ad'/>
      <parameter type-id='9b23c9ad'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_options_set_transport' mangled-name='kr_options_set_transport' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_options_set_transport@@KREDUCE_1'>
      <parameter type-id='ed548c6d'/>
      <parameter type-id='05f73bc3'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_transport_fail' mangled-name='kr_transport_fail' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_transport_fail@@KREDUCE_1'>
      <parameter type-id='05f73bc3'/>
      <parameter type-id='1b2331c0'/>
      <parameter type-id='80f4b756'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_where_output_count' mangled-name='kr_where_output_count' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_where_output_count@@KREDUCE_1'>
      <parameter type-id='ca1c6bed'/>
      <parameter type-id='cb785ebf'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_where_run' mangled-name='kr_where_run' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_where_run@@KREDUCE_1'>
      <parameter type-id='ca1c6bed'/>
      <parameter type-id='11ecb1f6'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='e7cd7a56'/>
      <parameter type-id='39bf96ea'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='cb785ebf'/>
      <parameter type-id='b7291f5e'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_xla_handler' mangled-name='kr_xla_handler' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_xla_handler@@KREDUCE_1'>
      <parameter type-id='3ff5601b'/>
      <parameter type-id='63e171df'/>
      <parameter type-id='30b84b41'/>
      <return type-id='1b2331c0'/>
    </function-decl>
    <function-decl name='kr_xla_set_warning' mangled-name='kr_xla_set_warning' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='kr_xla_set_warning@@KREDUCE_1'>
      <parameter type-id='b83fe12b'/>
      <return type-id='48b5725f'/>
    </function-decl>
    <var-decl name='value_of_KR_ABI_VERSION' type-id='49f79167' mangled-name='value_of_KR_ABI_VERSION' visibility='default' elf-symbol-id='value_of_KR_ABI_VERSION@@CONSTANTS'/>
    <var-decl name='value_of_KR_OK' type-id='89feb1ec' mangled-name='value_of_KR_OK' visibility='default' elf-symbol-id='value_of_KR_OK@@CONSTANTS'/>
    <var-decl name='value_of_KR_ERR_ARGUMENT' type-id='49f79167' mangled-name='value_of_KR_ERR_ARGUMENT' visibility='default' elf-symbol-id='value_of_KR_ERR_ARGUMENT@@CONSTANTS'/>
    <var-decl name='value_of_KR_ERR_FORMULA' type-id='4df9d64a' mangled-name='value_of_KR_ERR_FORMULA' visibility='default' elf-symbol-id='value_of_KR_ERR_FORMULA@@CONSTANTS'/>
    <var-decl name='value_of_KR_ERR_SHAPE' type-id='8e0573fd' mangled-name='value_of_KR_ERR_SHAPE' visibility='default' elf-symbol-id='value_of_KR_ERR_SHAPE@@CONSTANTS'/>
    <var-decl name='value_of_KR_ERR_DTYPE' type-id='4a08da88' mangled-name='value_of_KR_ERR_DTYPE' visibility='default' elf-symbol-id='value_of_KR_ERR_DTYPE@@CONSTANTS'/>
    <var-decl name='value_of_KR_ERR_RANGES' type-id='4a008bc3' mangled-name='value_of_KR_ERR_RANGES' visibility='default' elf-symbol-id='value_of_KR_ERR_RANGES@@CONSTANTS'/>
    <var-decl name='value_of_KR_ERR_OPTION' type-id='4e02d0a6' mangled-name='value_of_KR_ERR_OPTION' visibility='default' elf-symbol-id='value_of_KR_ERR_OPTION@@CONSTANTS'/>
    <var-decl name='value_of_KR_ERR_LIMIT' type-id='8e100159' mangled-name='value_of_KR_ERR_LIMIT' visibility='default' elf-symbol-id='value_of_KR_ERR_LIMIT@@CONSTANTS'/>
    <var-decl name='value_of_KR_ERR_MEMORY' type-id='4a11d4e4' mangled-name='value_of_KR_ERR_MEMORY' visibility='default' elf-symbol-id='value_of_KR_ERR_MEMORY@@CONSTANTS'/>
    <var-decl name='value_of_KR_ERR_CANCELLED' type-id='f0110942' mangled-name='value_of_KR_ERR_CANCELLED' visibility='default' elf-symbol-id='value_of_KR_ERR_CANCELLED@@CONSTANTS'/>
    <var-decl name='value_of_KR_ERR_DEVICE' type-id='ac0e5f9f' mangled-name='value_of_KR_ERR_DEVICE' visibility='default' elf-symbol-id='value_of_KR_ERR_DEVICE@@CONSTANTS'/>
    <var-decl name='value_of_KR_ERR_FORMAT' type-id='ac151b64' mangled-name='value_of_KR_ERR_FORMAT' visibility='default' elf-symbol-id='value_of_KR_ERR_FORMAT@@CONSTANTS'/>
    <var-decl name='value_of_KR_ERR_UNSUPPORTED' type-id='f01347d9' mangled-name='value_of_KR_ERR_UNSUPPORTED' visibility='default' elf-symbol-id='value_of_KR_ERR_UNSUPPORTED@@CONSTANTS'/>
    <var-decl name='value_of_KR_ERR_INTERNAL' type-id='f01a039e' mangled-name='value_of_KR_ERR_INTERNAL' visibility='default' elf-symbol-id='value_of_KR_ERR_INTERNAL@@CONSTANTS'/>
    <var-decl name='value_of_KR_ERR_NONLINEAR' type-id='ec17bebb' mangled-name='value_of_KR_ERR_NONLINEAR' visibility='default' elf-symbol-id='value_of_KR_ERR_NONLINEAR@@CONSTANTS'/>
    <var-decl name='value_of_KR_ERR_NOT_FINITE' type-id='ac1fa8c0' mangled-name='value_of_KR_ERR_NOT_FINITE' visibility='default' elf-symbol-id='value_of_KR_ERR_NOT_FINITE@@CONSTANTS'/>
    <var-decl name='value_of_KR_ERR_INDEFINITE' type-id='b01d7075' mangled-name='value_of_KR_ERR_INDEFINITE' visibility='default' elf-symbol-id='value_of_KR_ERR_INDEFINITE@@CONSTANTS'/>
    <var-decl name='value_of_KR_ERR_DEPENDENCY' type-id='affd1cca' mangled-name='value_of_KR_ERR_DEPENDENCY' visibility='default' elf-symbol-id='value_of_KR_ERR_DEPENDENCY@@CONSTANTS'/>
    <var-decl name='value_of_KR_ERR_NOT_CONVERGED' type-id='abfad7e7' mangled-name='value_of_KR_ERR_NOT_CONVERGED' visibility='default' elf-symbol-id='value_of_KR_ERR_NOT_CONVERGED@@CONSTANTS'/>
    <var-decl name='value_of_KR_LANGUAGE_C' type-id='89feb1ec' mangled-name='value_of_KR_LANGUAGE_C' visibility='default' elf-symbol-id='value_of_KR_LANGUAGE_C@@CONSTANTS'/>
    <var-decl name='value_of_KR_LANGUAGE_R' type-id='49f79167' mangled-name='value_of_KR_LANGUAGE_R' visibility='default' elf-symbol-id='value_of_KR_LANGUAGE_R@@CONSTANTS'/>
    <var-decl name='value_of_KR_LANGUAGE_JULIA' type-id='4df9d64a' mangled-name='value_of_KR_LANGUAGE_JULIA' visibility='default' elf-symbol-id='value_of_KR_LANGUAGE_JULIA@@CONSTANTS'/>
    <var-decl name='value_of_KR_LANGUAGE_FORTRAN' type-id='8e0573fd' mangled-name='value_of_KR_LANGUAGE_FORTRAN' visibility='default' elf-symbol-id='value_of_KR_LANGUAGE_FORTRAN@@CONSTANTS'/>
    <var-decl name='value_of_KR_DEVICE_CPU' type-id='49f79167' mangled-name='value_of_KR_DEVICE_CPU' visibility='default' elf-symbol-id='value_of_KR_DEVICE_CPU@@CONSTANTS'/>
    <var-decl name='value_of_KR_DEVICE_CUDA' type-id='4df9d64a' mangled-name='value_of_KR_DEVICE_CUDA' visibility='default' elf-symbol-id='value_of_KR_DEVICE_CUDA@@CONSTANTS'/>
    <var-decl name='value_of_KR_DTYPE_INT' type-id='89feb1ec' mangled-name='value_of_KR_DTYPE_INT' visibility='default' elf-symbol-id='value_of_KR_DTYPE_INT@@CONSTANTS'/>
    <var-decl name='value_of_KR_DTYPE_UINT' type-id='49f79167' mangled-name='value_of_KR_DTYPE_UINT' visibility='default' elf-symbol-id='value_of_KR_DTYPE_UINT@@CONSTANTS'/>
    <var-decl name='value_of_KR_DTYPE_FLOAT' type-id='4df9d64a' mangled-name='value_of_KR_DTYPE_FLOAT' visibility='default' elf-symbol-id='value_of_KR_DTYPE_FLOAT@@CONSTANTS'/>
    <var-decl name='value_of_KR_DTYPE_BFLOAT' type-id='4a08da88' mangled-name='value_of_KR_DTYPE_BFLOAT' visibility='default' elf-symbol-id='value_of_KR_DTYPE_BFLOAT@@CONSTANTS'/>
    <var-decl name='value_of_KR_DTYPE_BOOL' type-id='4e02d0a6' mangled-name='value_of_KR_DTYPE_BOOL' visibility='default' elf-symbol-id='value_of_KR_DTYPE_BOOL@@CONSTANTS'/>
    <var-decl name='value_of_KR_MAX_NDIM' type-id='b01d7075' mangled-name='value_of_KR_MAX_NDIM' visibility='default' elf-symbol-id='value_of_KR_MAX_NDIM@@CONSTANTS'/>
    <var-decl name='value_of_KR_CATEGORY_I' type-id='89feb1ec' mangled-name='value_of_KR_CATEGORY_I' visibility='default' elf-symbol-id='value_of_KR_CATEGORY_I@@CONSTANTS'/>
    <var-decl name='value_of_KR_CATEGORY_J' type-id='49f79167' mangled-name='value_of_KR_CATEGORY_J' visibility='default' elf-symbol-id='value_of_KR_CATEGORY_J@@CONSTANTS'/>
    <var-decl name='value_of_KR_CATEGORY_PARAMETER' type-id='4df9d64a' mangled-name='value_of_KR_CATEGORY_PARAMETER' visibility='default' elf-symbol-id='value_of_KR_CATEGORY_PARAMETER@@CONSTANTS'/>
    <var-decl name='value_of_KR_CATEGORY_PAIR' type-id='8e0573fd' mangled-name='value_of_KR_CATEGORY_PAIR' visibility='default' elf-symbol-id='value_of_KR_CATEGORY_PAIR@@CONSTANTS'/>
    <var-decl name='value_of_KR_CATEGORY_UNUSED' type-id='4a08da88' mangled-name='value_of_KR_CATEGORY_UNUSED' visibility='default' elf-symbol-id='value_of_KR_CATEGORY_UNUSED@@CONSTANTS'/>
    <var-decl name='value_of_KR_CATEGORY_INDICES' type-id='4a008bc3' mangled-name='value_of_KR_CATEGORY_INDICES' visibility='default' elf-symbol-id='value_of_KR_CATEGORY_INDICES@@CONSTANTS'/>
    <var-decl name='value_of_KR_CATEGORY_TABLE' type-id='4e02d0a6' mangled-name='value_of_KR_CATEGORY_TABLE' visibility='default' elf-symbol-id='value_of_KR_CATEGORY_TABLE@@CONSTANTS'/>
    <var-decl name='value_of_KR_CATEGORY_IJ' type-id='8e100159' mangled-name='value_of_KR_CATEGORY_IJ' visibility='default' elf-symbol-id='value_of_KR_CATEGORY_IJ@@CONSTANTS'/>
    <var-decl name='value_of_KR_CATEGORY_INTEGER' type-id='b01d7075' mangled-name='value_of_KR_CATEGORY_INTEGER' visibility='default' elf-symbol-id='value_of_KR_CATEGORY_INTEGER@@CONSTANTS'/>
    <var-decl name='value_of_KR_INPUT_ALPHA' type-id='e84913bd' mangled-name='value_of_KR_INPUT_ALPHA' visibility='default' elf-symbol-id='value_of_KR_INPUT_ALPHA@@CONSTANTS'/>
    <var-decl name='value_of_KR_NO_NODE' type-id='89feb1ec' mangled-name='value_of_KR_NO_NODE' visibility='default' elf-symbol-id='value_of_KR_NO_NODE@@CONSTANTS'/>
    <function-type size-in-bits='64' id='5113b296'>
      <parameter type-id='80f4b756'/>
      <return type-id='3ff5601b'/>
    </function-type>
    <function-type size-in-bits='64' id='2425a43c'>
      <parameter type-id='a0eb0f08'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='3ff5601b'/>
    </function-type>
    <function-type size-in-bits='64' id='f2f48dea'>
      <parameter type-id='fd7fa113'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='eaa32e2f'/>
      <return type-id='3ff5601b'/>
    </function-type>
    <function-type size-in-bits='64' id='32cf32db'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='7408d286'/>
      <parameter type-id='9da381c4'/>
      <return type-id='3ff5601b'/>
    </function-type>
    <function-type size-in-bits='64' id='dd42ab12'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='3ff5601b'/>
      <return type-id='3ff5601b'/>
    </function-type>
    <function-type size-in-bits='64' id='1edc0110'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='cb785ebf'/>
      <parameter type-id='9da381c4'/>
      <return type-id='3ff5601b'/>
    </function-type>
    <function-type size-in-bits='64' id='05f197b5'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='9da381c4'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='9da381c4'/>
      <return type-id='3ff5601b'/>
    </function-type>
  </abi-instr>
</abi-corpus>
