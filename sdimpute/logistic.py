"""Logistic regression on one predictor, round for round as R's `glm` fits it."""

import numpy as np
from scipy.special import logit

MAX_ROUNDS = 100
TOLERANCE = 1e-8
SATURATION = 30.0
EPSILON = np.finfo(np.float64).eps


def fit_logistic(x: np.ndarray, outcome: np.ndarray, *, damped: bool) -> tuple[float, float]:
    """Intercept and slope of a boolean `outcome` on `x`, both (n,), by reweighted least squares.

    When the classes separate there is no maximum, and the answer is wherever R stops: hence its start, its
    stopping rule and its saturation. R's full steps can also overshoot and never come back. `damped` halves
    a step that lowers the likelihood, which changes nothing where R's steps are sound.
    """
    design = np.column_stack([np.ones_like(x), x])
    predictor = logit((outcome + 0.5) / 2)
    fitted, gradient, deviance = _inverse_link(predictor, outcome)
    coefficients, loss = np.zeros(2), np.inf
    for _ in range(MAX_ROUNDS):
        root_weight = gradient / np.sqrt(fitted * (1 - fitted))
        response = predictor + (outcome - fitted) / gradient
        proposal = _least_squares_line(x, response, root_weight**2)
        if damped:
            while (new_loss := _exact_loss(design @ proposal, outcome)) > loss * (1 + TOLERANCE):
                proposal = (proposal + coefficients) / 2
            loss = new_loss
        coefficients = proposal
        predictor = design @ coefficients
        previous_deviance = deviance
        fitted, gradient, deviance = _inverse_link(predictor, outcome)
        if abs(deviance - previous_deviance) < TOLERANCE * (deviance + 0.1):
            break
    return float(coefficients[0]), float(coefficients[1])


def _inverse_link(predictor: np.ndarray, outcome: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Fitted chances (n,), their gradient in the predictor (n,), and the deviance."""
    saturated = np.abs(predictor) > SATURATION
    odds = np.exp(predictor.clip(-SATURATION, SATURATION))
    odds[saturated] = np.where(predictor[saturated] > 0, 1 / EPSILON, EPSILON)
    fitted = odds / (1 + odds)
    gradient = np.where(saturated, EPSILON, odds / (1 + odds) ** 2)
    return fitted, gradient, -2 * float(np.log(np.where(outcome, fitted, 1 - fitted)).sum())


def _exact_loss(predictor: np.ndarray, outcome: np.ndarray) -> float:
    """Negative log-likelihood without saturation, which would hide how far a step has overshot."""
    return float(np.logaddexp(0, np.where(outcome, -predictor, predictor)).sum())


def _least_squares_line(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(intercept, slope). Centring keeps it accurate when the weights span sixteen decades."""
    x_mean, y_mean = np.average(x, weights=weights), np.average(y, weights=weights)
    weighted_offset = weights * (x - x_mean)
    spread = (weighted_offset * (x - x_mean)).sum()
    slope = (weighted_offset * (y - y_mean)).sum() / spread if spread > 0 else 0.0
    return np.array([y_mean - slope * x_mean, slope])
