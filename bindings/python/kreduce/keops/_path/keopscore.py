from kreduce.keops._importer import replace_stand_in

replace_stand_in(__name__)
