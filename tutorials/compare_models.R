# The R twin of compare_models.py. The data is New York City's, as distributed with Jared Lander's "R for Everyone".
library(coefplot)

file <- if (file.exists("housing.csv")) "housing.csv" else "https://www.jaredlander.com/data/housing.csv"
housing <- read.table(file, sep = ",", header = TRUE, stringsAsFactors = FALSE)
names(housing) <- c("Neighborhood", "Class", "Units", "YearBuilt", "SqFt", "Income", "IncomePerSqFt", "Expense",
                    "ExpensePerSqFt", "NetIncome", "Value", "ValuePerSqFt", "Boro")
housing <- housing[housing$Units < 1000, ]

house1 <- lm(ValuePerSqFt ~ Units + SqFt + Boro, data = housing)
house2 <- lm(ValuePerSqFt ~ Units * SqFt + Boro, data = housing)
house3 <- lm(ValuePerSqFt ~ Units + SqFt * Boro + Class, data = housing)
house4 <- lm(ValuePerSqFt ~ Units + SqFt * Boro + SqFt * Class, data = housing)
house5 <- lm(ValuePerSqFt ~ Boro + Class, data = housing)
summary(house1)

multiplot(house1, house2, house3, house4, house5, pointSize = 2)
anova(house1, house2, house3, house4, house5)
AIC(house1, house2, house3, house4, house5)
BIC(house1, house2, house3, house4, house5)

housing$HighValue <- housing$ValuePerSqFt >= 150
high1 <- glm(HighValue ~ Units + SqFt + Boro, data = housing, family = binomial(link = "logit"))
high2 <- glm(HighValue ~ Units * SqFt + Boro, data = housing, family = binomial(link = "logit"))
high3 <- glm(HighValue ~ Units + SqFt * Boro + Class, data = housing, family = binomial(link = "logit"))
high4 <- glm(HighValue ~ Units + SqFt * Boro + SqFt * Class, data = housing, family = binomial(link = "logit"))
high5 <- glm(HighValue ~ Boro + Class, data = housing, family = binomial(link = "logit"))

anova(high1, high2, high3, high4, high5)
AIC(high1, high2, high3, high4, high5)
BIC(high1, high2, high3, high4, high5)
