auto tokens = haft::allocate<float>(haft::dense<haft::dynamic, 16>{4}).value();
