"""From a saved file to the rows that a model takes. Data flows one way:

formats/    bytes → a `Table` of cells as the file has them
values/     a column of cells → numbers, dates or names
columns, labels, periods     what those values are to a model
dataset     all of them together, by a `Recipe` that is saved with the model
"""
