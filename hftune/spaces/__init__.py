"""Search spaces: the candidates of each sentence, and the searches that learners run over them."""
