"""The real tables that the benchmarks share, each as ``X, y, groups``.

Features are numeric, with text one-hot coded; some have missing values.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from skcausalrobust.datasets import load_heart_disease

Table = tuple[pd.DataFrame, pd.Series, pd.Series]


def one_hot(frame: pd.DataFrame) -> pd.DataFrame:
    return pd.get_dummies(frame, drop_first=True).astype(float)


def heart_disease(data: Path) -> Table:
    return load_heart_disease(data / "heart_disease")


def college_distance(data: Path) -> Table:
    # Quartiles, not halves: with one held out, training needs two environments.
    table = pd.read_csv(data / "college_distance/college_distance.csv.gz")
    quartile = pd.qcut(table.pop("distance"), 4, labels=False)
    degree = (table.pop("education") >= 16).astype(int)
    return one_hot(table), degree, quartile


def contraception(data: Path) -> Table:
    table = pd.read_csv(data / "contraception/contraception.csv.gz")
    X = one_hot(table[["livch", "age", "urban"]])
    return X, (table["use"] == "Y").astype(int), table["district"]


def sachs(data: Path) -> Table:
    table = pd.read_csv(data / "sachs/sachs.csv.gz")
    condition = table.pop("condition")
    levels = np.log(table)
    return levels.drop(columns="erk"), levels["erk"], condition


def light_tunnel(data: Path) -> Table:
    files = sorted((data / "light_tunnel").glob("uniform_*.csv.gz"))
    table = pd.concat(
        [pd.read_csv(file).assign(experiment=file.name[8:-7]) for file in files],
        ignore_index=True,
    )
    X = table.filter(regex=r"^(red|green|blue|current|(pol|angle|l|vis|ir)_\d+)$")
    return X.drop(columns="ir_1"), table["ir_1"], table["experiment"]


def bike_sharing(data: Path) -> Table:
    table = pd.read_csv(data / "bike_sharing/hour.csv.gz")
    weather = ["weathersit", "temp", "atemp", "hum", "windspeed"]
    X = table[["yr", "hr", "holiday", "workingday", *weather]].astype({"hr": str})
    return one_hot(X), np.sqrt(table["cnt"]), table["season"]


def gapminder_fertility(data: Path) -> Table:
    table = pd.read_csv(data / "gapminder_fertility/gapminder.csv.gz").dropna()
    X = table[["year", "infant_mortality", "life_expectancy"]].assign(
        log_population=np.log(table["population"]),
        log_gdp_per_head=np.log(table["gdp"] / table["population"]),
    )
    return X, table["fertility"], table["continent"]


def ihdp(data: Path) -> Table:
    table = pd.read_csv(data / "ihdp/ihdp_npci_1.csv.gz", header=None)
    site = table.iloc[:, 23:].to_numpy() @ np.arange(1, 8)
    X = table.iloc[:, [0, *range(5, 23)]].add_prefix("column_")
    return X, table[1], pd.Series(site)


CLASSIFICATION = [heart_disease, college_distance, contraception]
REGRESSION = [sachs, light_tunnel, bike_sharing, gapminder_fertility, ihdp]
