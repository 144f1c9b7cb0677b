def fit_popularity(model, commuters):
    pass
