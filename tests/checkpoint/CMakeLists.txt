clfit_test(checkpoint)
clfit_pytest(checkpoint.resume test_resume.py LABEL checkpoint)
clfit_pytest(checkpoint.resume_commit test_resume_commit.py LABEL checkpoint)
clfit_pytest(checkpoint.changed_inputs test_changed_inputs.py LABEL checkpoint)
